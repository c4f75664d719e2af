"""`python -m lactea` is the command line."""

from lactea.cli.main import main

if __name__ == "__main__":
    main()
