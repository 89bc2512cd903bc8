from _pointmill_command import main

main()
