import pytest
from support.faults import REPLIES, faithful, project_for, run_under_fire, scores_by_task, undisturbed
from support.needs import slow
from support.provider import Provider

TASKS = 4


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    return undisturbed(tmp_path_factory.mktemp("calm"), TASKS, concurrency=1)


def test_faults_and_kills_change_no_score_and_buy_no_recorded_reply_twice(tmp_path, calm):
    scores, _ = run_under_fire(tmp_path, TASKS, repeats=2, kills=3)
    assert scores == calm[0]


@slow
def test_parallel_jobs_stay_under_the_cap_and_raising_it_continues(tmp_path, calm):
    scores, cap = calm[0], 6 * calm[1] / 3
    with Provider(faithful, delay_s=0.05) as provider:
        project = project_for(tmp_path, provider, TASKS, 6, concurrency=200, episodes_per_job=12, max_cost_usd=cap)
        assert "raise max_cost_usd" in project.snakemake("scores", fails=True)
        assert cap / 3 < provider.bill_usd <= cap
        assert "submitted" in set(project.table("episodes").status)
        project.configure(max_cost_usd=100)
        project.snakemake("scores")
    assert scores_by_task(project) == scores
    assert len(provider.log) == 6 * TASKS * len(REPLIES)
