"""A stand-in for SciGym's published episodes: edited truths whose scores are known without our metrics."""

import json
import random

import libsbml
import pandas as pd

MODELS = (
    "gemini-2.5-flash-preview-04-17",
    "gpt-4.1-mini-2025-04-14",
    "claude-3-5-haiku-20241022",
    "gemini-2.5-pro-preview-03-25",
    "gpt-4.1-2025-04-14",
    "claude-3-7-sonnet-20250219",
)


def stand_in(systems, repeats=3):
    """Rows as the Hub's might be, each a distinct text, with the `rp_f1` that its edit must score.

    The first model submits the truth and the last the partial model. The others drop reactions and change constants.
    """
    rng = random.Random(0)
    rows = []
    for system in systems.itertuples():
        for rank, name in enumerate(MODELS):
            for _ in range(repeats):
                document = libsbml.readSBMLFromString(system.partial if name == MODELS[-1] else system.truth_xml)
                model = document.getModel()
                true_keys = _keys(libsbml.readSBMLFromString(system.truth_xml))
                if 0 < rank < len(MODELS) - 1:
                    for _ in range(min(rank - 1, model.getNumReactions() - 1)):
                        model.removeReaction(rng.randrange(model.getNumReactions()))
                    for parameter in model.getListOfParameters():
                        if parameter.isSetValue() and not parameter.getValue().is_integer():
                            parameter.setValue(parameter.getValue() * rng.uniform(0.9, 1.1))
                model.setName(f"submission {len(rows)}")
                kept = len(_keys(document))
                history = {"Iteration 0": {"user": "Complete the model.", "assistant": f"Attempt {len(rows)}"}}
                rows.append(
                    {
                        "system_id": system.folder_name,
                        "model_name": name,
                        "chat_history": json.dumps(history),
                        "final_model": libsbml.writeSBMLToString(document),
                        "known_rp_f1": 2 * kept / (kept + len(true_keys)),
                    }
                )
    return pd.DataFrame(rows)


def _keys(document):
    return {
        tuple(frozenset(one.getSpecies() for one in side) for side in (r.getListOfReactants(), r.getListOfProducts()))
        for r in document.getModel().getListOfReactions()
    }


def write_folders(rows, root):
    """The same episodes as SciGym's code writes them."""
    for number, row in enumerate(rows.itertuples()):
        folder = root / row.system_id / row.model_name / f"20250501_{number:06}"
        folder.mkdir(parents=True)
        (folder / "evaluation.json").write_text('{"success": true}')
        (folder / "final_model.xml").write_text(row.final_model)
        (folder / "chat_history.yaml").write_text(row.chat_history)
