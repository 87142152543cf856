"""Small SBML models whose behaviour is known in closed form, and the real systems of the reference data."""

from functools import cache

import pandas as pd
from support.needs import reference_data

MATH = '<math xmlns="http://www.w3.org/1998/Math/MathML">{}</math>'
_FLAGS = 'compartment="cell" hasOnlySubstanceUnits="false" constant="false"'

# [A] = 3 exp(-k [E] t), with k [E] = 0.5, and [B] = 4 - [A].
DECAY = f"""<sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1">
<model id="m">
<listOfCompartments><compartment id="cell" size="2" spatialDimensions="3" constant="true"/></listOfCompartments>
<listOfSpecies>
<species id="E" initialConcentration="2" boundaryCondition="true" {_FLAGS}/>
<species id="A" initialAmount="6" boundaryCondition="false" {_FLAGS}/>
<species id="B" initialConcentration="1" boundaryCondition="false" {_FLAGS}/>
</listOfSpecies>
<listOfParameters>
<parameter id="k" value="0.25" constant="false"/>
</listOfParameters>
<!-- rules -->
<listOfReactions>
<reaction id="r" reversible="false" fast="false">
<listOfReactants><speciesReference species="A" stoichiometry="1" constant="true"/></listOfReactants>
<listOfProducts><speciesReference species="B" stoichiometry="1" constant="true"/></listOfProducts>
<listOfModifiers><modifierSpeciesReference species="E"/></listOfModifiers>
<kineticLaw>{MATH.format("<apply><times/><ci>cell</ci><ci>k</ci><ci>E</ci><ci>A</ci></apply>")}</kineticLaw>
</reaction>
</listOfReactions>
</model>
</sbml>"""

# The local k hides the global one, which sets [B] to 14.
LOCAL = f"""<sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4">
<model id="m">
<listOfFunctionDefinitions><functionDefinition id="twice">
{MATH.format("<lambda><bvar><ci>x</ci></bvar><apply><times/><cn>2</cn><ci>x</ci></apply></lambda>")}
</functionDefinition></listOfFunctionDefinitions>
<listOfCompartments><compartment id="cell" size="1"/></listOfCompartments>
<listOfSpecies>
<species id="A" compartment="cell" initialConcentration="3"/>
<species id="B" compartment="cell" initialConcentration="0"/>
</listOfSpecies>
<listOfParameters><parameter id="k" value="7"/><parameter id="unset"/></listOfParameters>
<listOfInitialAssignments><initialAssignment symbol="B">
{MATH.format("<apply><times/><cn>2</cn><ci>k</ci></apply>")}
</initialAssignment></listOfInitialAssignments>
<listOfReactions><reaction id="r" fast="true">
<listOfReactants><speciesReference species="A"/></listOfReactants>
<kineticLaw>{MATH.format("<apply><times/><ci>k</ci><apply><ci>twice</ci><ci>A</ci></apply></apply>")}
<listOfParameters><parameter id="k" value="0.5"/></listOfParameters></kineticLaw>
</reaction></listOfReactions>
</model>
</sbml>"""


def edited(text, old, new):
    assert old in text
    return text.replace(old, new)


def without(text, element):
    return text[: text.index(f"<{element}>")] + text.partition(f"</{element}>")[2]


@cache
def real_systems(split="small"):
    """The content of each task, by id."""
    table = pd.read_parquet(reference_data(f"scigym-sbml/data/{split}-00000-of-00001.parquet"))
    return table.set_index("folder_name").to_dict("index")
