#!/usr/bin/env bats
# What a program shows on a screen becomes a PNG artifact.

load helpers

setup() {
    conformance_setup
    local_only "the test image has no matplotlib"
}

expect_artifacts() {
    expect '.status == "succeeded" and .stderr == ""'
    expect --arg paths "$*" '([.artifacts[] | select(.status == "exported" and .media_type == "image/png")
        | .path] | join(" ")) == $ARGS.named.paths'
}

@test "show() exports each figure once, and what is drawn after it is a new figure" {
    execute_python --timeout 2m <<'EOF'
import matplotlib
matplotlib.use("Agg")
import matplotlib.pyplot as plt
import pandas
plt.figure(); plt.plot([1, 2])
plt.figure(); plt.plot([2, 1])
plt.show()
plt.show()
plt.plot([3, 1])
print(len(plt.gca().lines))
plt.show()
pandas.Series([1, 2]).plot()
print(len(plt.gca().lines))
plt.gcf().show()
plt.pause(0.01)
EOF
    expect_artifacts out/figure-{1,2,3,4}.png
    expect '.stdout == "1\n1\n"'
}

@test "a figure can be examined and saved after show(), and no file of the program's is replaced" {
    execute_python --timeout 2m <<'EOF'
import matplotlib.pyplot as plt
plt.plot([1, 2]); plt.title("kept")
plt.savefig("out/figure-1.png")
plt.show()
plt.savefig("out/again.png")
print(plt.gca().get_title(), plt.get_fignums(),
      open("out/again.png", "rb").read() == open("out/figure-1.png", "rb").read())
EOF
    expect_artifacts out/again.png out/figure-{1,2}.png
    expect '.stdout == "kept [1] True\n"'
}

@test "Pillow's show() exports the image, and a figure that is not shown makes no file" {
    execute_python --timeout 2m <<'EOF'
import matplotlib.pyplot as plt
from PIL import Image
plt.plot([1, 2])
Image.new("CMYK", (4, 4)).show()
EOF
    expect_artifacts out/figure-1.png
}
