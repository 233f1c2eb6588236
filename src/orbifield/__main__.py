from orbifield.cli import main

main()
