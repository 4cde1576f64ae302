from hastu._command import main

main()
