"""Input checks, and the sources that hand rows to statistics as blocks."""
