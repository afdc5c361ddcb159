from bowspark.cli import main

main()
