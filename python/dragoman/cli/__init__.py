"""The command line. Commands import what they need when they run, because start-up time is a target."""
