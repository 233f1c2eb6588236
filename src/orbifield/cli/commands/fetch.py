"""`orbifield fetch`: structures from databases and published data sets."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orbifield.cli.display.console import counted, say, show
from orbifield.cli.outputs import check_outputs
from orbifield.errors import Failure, StructureError

if TYPE_CHECKING:
    from orbifield.structures import Structures

app = typer.Typer(
    help="Download structures and their properties, ready for train.", no_args_is_help=True
)

Output = Annotated[
    Path, typer.Option("--output", "-o", help="Extended XYZ to write: .extxyz or .extxyz.gz.")
]
Limit = Annotated[int | None, typer.Option(min=1, help="Stop after this many structures.")]
Timeout = Annotated[float, typer.Option(help="Seconds of silence before a request is made again.")]
Names = list[str] | None


@app.command()
def mp(
    output: Output,
    elements: Annotated[
        Names, typer.Option(metavar="Sm,Co", help="Elements that must all be present.")
    ] = None,
    exclude_elements: Annotated[
        Names, typer.Option(metavar="O,actinides", help="Elements that must be absent.")
    ] = None,
    chemsys: Annotated[
        Names, typer.Option(metavar="Sm-Co,Nd-*", help="Chemical systems; * is any element.")
    ] = None,
    formula: Annotated[Names, typer.Option(metavar="SmCo5,ABC3", help="Formulas.")] = None,
    ids: Annotated[Names, typer.Option(metavar="mp-149,mp-13", help="Material ids.")] = None,
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A paper's selection: alloys (four families), binaries (lanthanide and "
            "transition metal, with site moments) or uranium.",
        ),
    ] = None,
    ordering: Annotated[
        str | None, typer.Option(metavar="FM|AFM|FiM|NM", help="Only this DFT magnetic ordering.")
    ] = None,
    max_energy_above_hull: Annotated[
        float | None, typer.Option(help="Only materials this near the GGA/GGA+U hull, in eV/atom.")
    ] = None,
    properties: Annotated[
        Names,
        typer.Option(
            metavar="band_gap,bulk_modulus.vrh",
            help="Summary fields to keep. By default formation_energy_per_atom, "
            "energy_above_hull, ordering and total_magnetization.",
        ),
    ] = None,
    site_moments: Annotated[
        bool, typer.Option("--site-moments", help="Keep each site's moment as magmom.")
    ] = False,
    limit: Limit = None,
    base_url: Annotated[
        str | None, typer.Option(help="Another address of the service; or set MP_API_ENDPOINT.")
    ] = None,
    timeout: Timeout = 60,
) -> None:
    """Fetch from the Materials Project. The key comes from MP_API_KEY.

    \b
    Example:
      orbifield fetch mp --chemsys Sm-Co,Sm-Fe --site-moments -o magnets.extxyz
    """
    from orbifield.sources import stream_mp

    failures: list[Failure] = []
    batches = stream_mp(
        elements=elements or (),
        exclude_elements=exclude_elements or (),
        chemsys=chemsys or (),
        formula=formula or (),
        ids=ids or (),
        preset=preset,
        ordering=ordering,
        max_energy_above_hull=max_energy_above_hull,
        properties=properties or None,
        site_moments=site_moments,
        limit=limit,
        base_url=base_url,
        timeout=timeout,
        on_failure=failures.append,
    )
    _save(batches, output, failures)


@app.command()
def optimade(
    base_url: Annotated[str, typer.Argument(metavar="URL", help="The provider's base address.")],
    output: Output,
    filter: Annotated[str, typer.Option(help="An OPTIMADE filter; by default all match.")] = "",
    properties: Annotated[
        Names, typer.Option(metavar="_prefix_name,...", help="The provider's fields to keep.")
    ] = None,
    limit: Limit = None,
    timeout: Timeout = 60,
) -> None:
    """Fetch from any OPTIMADE provider. No key is needed.

    \b
    Example:
      orbifield fetch optimade https://optimade.materialsproject.org \\
          --filter 'elements HAS "U" AND nelements=2' -o uranium.extxyz
    """
    from orbifield.sources import stream_optimade

    failures: list[Failure] = []
    batches = stream_optimade(
        base_url,
        filter,
        properties=properties or (),
        limit=limit,
        timeout=timeout,
        on_failure=failures.append,
    )
    _save(batches, output, failures)


@app.command()
def dataset(
    name: Annotated[
        str,
        typer.Argument(
            help="qm7, or matbench_ followed by dielectric, jdft2d, log_gvrh, log_kvrh, "
            "mp_e_form, mp_gap, mp_is_metal, perovskites or phonons."
        ),
    ],
    output: Output,
    cache_dir: Annotated[
        Path | None, typer.Option(help="Where downloads are kept; or set ORBIFIELD_CACHE.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(help="A mirror of the files; or set ORBIFIELD_MIRROR.")
    ] = None,
    timeout: Timeout = 60,
) -> None:
    """Fetch a Matbench task or QM7, with its official folds in the key fold.

    \b
    Example:
      orbifield fetch dataset matbench_phonons -o phonons.extxyz
    """
    from orbifield.sources import stream_dataset

    failures: list[Failure] = []
    batches = stream_dataset(
        name, cache_dir=cache_dir, base_url=base_url, timeout=timeout, on_failure=failures.append
    )
    _save(batches, output, failures)


def _save(batches: Iterable["Structures"], output: Path, failures: list[Failure]) -> None:
    from orbifield.sources import save

    check_outputs([], cells=output, own_key="formula")
    try:
        saved = save(batches, output)
    finally:
        if failures:
            say(f"Left out {len(failures):,}:\n{StructureError(failures)}")
    show(f"Wrote {counted(saved.n_structures, 'structure')} to {output}")
    counts = saved.keys | {f"{name} (per site)": n for name, n in saved.arrays.items()}
    width = max(map(len, counts))
    for name, count in counts.items():
        show(f"  {name:{width}}  {count:>7,} with a value")
    if failures:
        raise typer.Exit(1)
