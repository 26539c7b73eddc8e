from oddlane.cli import run

run()
