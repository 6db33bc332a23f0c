"""From issues to merges: the real store and adapters, with a model of the forge, of git and of an alert's receiver."""
