from orbifield.cli import run

run()
