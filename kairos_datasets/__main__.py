from kairos_datasets.cli import main

main()
