import sys

from nembed._cli import main

sys.exit(main())
