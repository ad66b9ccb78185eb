# Only the files in the run folders.
name: csv
