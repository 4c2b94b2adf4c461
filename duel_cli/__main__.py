from duel_cli import main

main()
