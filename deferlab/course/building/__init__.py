"""For authors: build the notebooks from their source, and test a lesson's facts and answers."""
