"""What a user's type checker sees. mypy reads this file, and nothing runs it."""

from typing import Any, assert_type

from ase import Atoms

import orbifield as of


def use(atoms: Atoms) -> None:
    structures = assert_type(of.read("examples"), of.Structures)
    assert_type(of.as_structures([atoms, "Fe2O3", structures]), of.Structures)
    assert_type(of.train(structures, "energy"), of.Model | Any)  # a set, for several targets
    assert_type(of.evaluate([atoms], [1.0]), of.Evaluation | Any)
    assert_type(of.SOAP().fit(atoms), of.SOAP)
    assert_type(of.fetch_mp(chemsys="Sm-Co"), of.Structures)
    # An ignore that is not needed is an error, so each of these must be caught.
    of.trian(structures, "energy")  # type: ignore[attr-defined]
    of.train(3.0, "energy")  # type: ignore[arg-type]
    of.predict_files("examples", on_row=print)  # type: ignore[call-arg]
