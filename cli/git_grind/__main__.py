from git_grind.main import main

main()
