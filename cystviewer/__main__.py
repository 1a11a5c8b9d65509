from cystviewer.cli.main import main

main()
