"""Times one call of pandas' read_csv on the file that it is given, for groups/csv.lua. Prints the seconds."""

import io
import sys
import time

import pandas as pd

pd.read_csv(io.StringIO("a,b,c\n1,0.5,x\n"))
start = time.perf_counter()
pd.read_csv(sys.argv[1])
print(time.perf_counter() - start)
