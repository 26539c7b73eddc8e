from oddlane.cli import main

main(prog_name="oddlane")
