import matplotlib.pyplot as plt
import numpy as np

x = np.linspace(0, 6, 200)
figure, (left, right) = plt.subplots(1, 2, figsize=(7, 3))
left.plot(x, np.sin(x), label=r"$\sin x$")
left.legend()
right.hist(np.random.default_rng(1).normal(size=500), bins=20)
figure.savefig("chart.png")
figure.savefig("chart.pdf", metadata={"CreationDate": None})
print(figure.canvas.get_width_height())
