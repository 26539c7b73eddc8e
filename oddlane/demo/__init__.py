"""A simulated junction, its rendered video, and the run that shows Oddlane at work on them."""
