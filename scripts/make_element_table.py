"""Write `structures/elements.csv` from the mendeleev package (`pip install mendeleev`).

Credit: L. M. Mentel, mendeleev, https://github.com/lmmentel/mendeleev (MIT), and the sources
that it lists for each property. The table is from its version 1.4.0, read in January 2027. Its
prices are from the English Wikipedia (revision 1262554464), and its supply risks from the Royal
Society of Chemistry's periodic table.
"""

import re
from pathlib import Path

import pandas as pd
from mendeleev.fetch import fetch_ionization_energies, fetch_table

TABLE = Path(__file__).parents[1] / "src/orbifield/structures/elements.csv"


def valence(configuration: str) -> str:
    subshells = re.findall(r"\d([spdf])(\d*)", configuration)
    subshells.sort(key=lambda subshell: "spdf".index(subshell[0]))
    return " ".join(f"{letter}{count or 1}" for letter, count in subshells)


def main() -> None:
    source = fetch_table("elements").set_index("atomic_number").sort_index()
    phases = fetch_table("phasetransitions").groupby("atomic_number")
    table = pd.DataFrame(
        {
            "symbol": source.symbol,
            "valence": source.electronic_configuration.map(valence),
            "period": source.period,
            "group": source.group_id,
            "mass": source.atomic_weight,
            "covalent_radius": source.covalent_radius_cordero.fillna(source.covalent_radius_pyykko)
            / 100,
            "single_bond_radius": source.covalent_radius_pyykko / 100,
            "vdw_radius": source.vdw_radius / 100,
            "electronegativity": source.en_pauling,
            "ghosh_electronegativity": source.en_ghosh,
            "ionization_energy": fetch_ionization_energies(degree=1).IE1,
            "second_ionization_energy": fetch_ionization_energies(degree=2).IE2,
            "third_ionization_energy": fetch_ionization_energies(degree=3).IE3,
            "electron_affinity": source.electron_affinity,
            "polarizability": source.dipole_polarizability,
            "melting_point": phases.melting_point.max(),
            "heat_of_atomization": source.heat_of_formation,
            "molar_volume": source.atomic_weight / source.density,
            "pettifor_number": source.pettifor_number,
            "miedema_potential": source.en_miedema,
            "miedema_density": source.miedema_electron_density,
            "price": source.price_per_kg,
            "supply_risk": source.relative_supply_risk,
            "radioactive": source.is_radioactive.astype(int),
        }
    )
    table.to_csv(TABLE, index=False, float_format="%.6g", lineterminator="\n")


if __name__ == "__main__":
    main()
