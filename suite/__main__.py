from gymloom.cli import main

main()
