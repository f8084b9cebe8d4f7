from treechain.cli import main

main()
