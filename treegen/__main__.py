from treegen.cli.app import run

run()
