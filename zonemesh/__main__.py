from zonemesh.cli import main

main()
