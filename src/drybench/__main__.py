from drybench.cli.main import main

main()
