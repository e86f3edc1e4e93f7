set -euo pipefail
export GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a@example.org,DATE=2024-01-01T00:00:00Z}
git init -q -b main
for word in one two; do
    echo $word >>notes.txt
    git add notes.txt
    git commit -qm "Add $word"
done
git log --format='%h %s'
git diff HEAD~ >change.patch
