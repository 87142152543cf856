import pandas as pd
import pytest
from support.hub import Hub
from support.needs import ROOT, reference_data, slow
from support.project import Project
from support.replies import SMALL
from support.stand_in import MODELS, stand_in, write_folders

from drybench.yaml_files import read_mapping

FILE = "data/small-00000-of-00001.parquet"


@slow
def test_table_1_is_rebuilt_from_the_hubs_episodes_and_from_output_folders(tmp_path):
    systems = pd.read_parquet(reference_data(SMALL))
    rows = stand_in(systems)
    systems.to_parquet(tmp_path / "systems.parquet")
    rows.drop(columns="known_rp_f1").to_parquet(tmp_path / "episodes.parquet")
    files = {"h4duan/scigym-sbml": tmp_path / "systems.parquet", "h4duan/scigym-eval": tmp_path / "episodes.parquet"}
    with Hub({(repository, FILE): path for repository, path in files.items()}) as hub:
        config = read_mapping(ROOT / "config" / "scigym-cached.yaml") | {"results_dir": "results"}
        config["benchmarks"]["small"]["sha256"] = hub.sha256("h4duan/scigym-sbml", FILE)
        config["agents"]["paper"]["sha256"] = hub.sha256("h4duan/scigym-eval", FILE)
        project = Project(tmp_path, **config)
        project.environment = hub.environment
        project.snakemake("table1")

    episodes = project.table("episodes").set_index(["agent", "task", "repeat"]).sort_index()
    rows["repeat"] = rows.groupby(["model_name", "system_id"]).cumcount()
    known = rows.set_index(["model_name", "system_id", "repeat"]).known_rp_f1.sort_index()
    valid = (episodes.status == "submitted").to_numpy()
    assert len(episodes) == 2466
    assert valid.mean() > 0.95  # a changed constant can make the solver fail
    assert project.scores("rp_f1").to_numpy() == pytest.approx(known.to_numpy() * valid)
    ste, floors = project.scores("ste")["small"], project.table("floors").query("metric == 'ste'")
    assert ste[MODELS[0]].max() < 1e-9
    assert ste[MODELS[-1]].mean() == pytest.approx(floors.value.mean())
    table = (project.results / "tables" / "table1.md").read_text()
    assert all(figure in table for figure in ("0.4181", "-0.4181"))  # the paper's STE for the first model; ours is 0

    from_hub = project.table("scores")
    write_folders(rows, tmp_path / "output")
    project.configure(agents={"paper": {"method": "recorded", "path": "output"}})
    project.snakemake("scores")
    pd.testing.assert_frame_equal(project.table("scores"), from_hub)
