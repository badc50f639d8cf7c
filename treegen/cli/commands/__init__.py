"""The commands, in modules by their job. `treegen.cli.app` says which module has each."""
