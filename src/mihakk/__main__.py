from mihakk.cli import main

main()
