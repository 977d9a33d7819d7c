from decnef.cli.main import main

main(prog_name="decnef")
