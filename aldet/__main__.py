from aldet.commands.cli import main

main()
