from pc.cli import main

main()
