# left_out.toml and the counts in the docs hold for the tests of this release.
SCIKIT_LEARN = "1.9.1"
