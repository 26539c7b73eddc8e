"""The live view, its history and its API, shared by `oddlane watch` and `oddlane serve`."""
