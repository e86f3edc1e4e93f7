from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

flowers, species = load_iris(return_X_y=True)
forest = RandomForestClassifier(10, random_state=0)
search = GridSearchCV(forest, {"max_depth": [1, 3]}, cv=3, n_jobs=2).fit(flowers, species)
print(search.best_params_, round(search.best_score_, 3))
