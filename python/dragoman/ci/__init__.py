"""Gates, baselines and reports for continuous integration."""
