"""An agent for the law labs: measure at random points, then ask a model for the formula."""

import pandas as pd

from drybench import InvalidSubmission, method


@method(labs=["chem", "newton"], roles=["main"], version="1")
def solve(lab, context):
    queries = [{one.name: one.at(context.rng.random()) for one in lab.brief.inputs} for _ in range(lab.remaining)]
    data = pd.concat(lab.experiment({"queries": [query]}) for query in queries)
    conversation = context.model().conversation("You find laws in data. Reply with one formula and nothing else.")
    message = lab.display(data)
    for _ in range(3):
        formula = conversation.say(message).text.strip()
        try:
            lab.check(formula)
            return formula
        except InvalidSubmission as error:
            message = f"That cannot be used: {error}"
    return lab.do_nothing()
