"""What a search for phases found, in words that the terminal and the report share."""

from orbifield.discover.phases.diagram import LIKELY, PhaseDiagram


def describe_outcome(found: PhaseDiagram) -> str:
    proposed = found.table[found.table["source"] == "proposed"]
    where = found.systems[0] if len(found.systems) == 1 else f"these {len(found.systems):,} systems"
    if not (proposed["p_stable"] >= LIKELY).any():
        further = "further " * found.has_reference
        nearest = " The nearest to the hull:" * bool(len(proposed))
        return f"No {further}compound of {where} is likely to be stable.{nearest}"
    if found.has_reference:
        return f"What the reference may lack in {where}, best first:"
    return f"The likely phases of {where}, best first:"


def describe_chances(found: PhaseDiagram) -> str:
    hull = (
        "The hull is that of the reference."
        if found.has_reference
        else f"The hull is made of the phases with a chance of {LIKELY:.0%} or more."
    )
    return (
        f"{hull} The chance of being stable, by DFT at 0 K, allows for the luck of a search, so a "
        "phase below the hull may still be unlikely. A new formula is one that the energy model "
        "never saw."
    )
