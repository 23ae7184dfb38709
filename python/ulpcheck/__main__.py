import sys

from ulpcheck._cli.main import main

sys.exit(main())
