import numpy as np
from scipy import linalg, optimize

matrix = np.arange(1.0, 10).reshape(3, 3) + np.eye(3)
np.save("matrix.npy", matrix)
np.savetxt("inverse.txt", linalg.inv(matrix), fmt="%.5f")
print(np.load("matrix.npy", mmap_mode="r").sum())
print(optimize.minimize(optimize.rosen, [0, 0]).x.round(3))
