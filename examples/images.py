"""Classify scikit-learn's handwritten digits, and plot the learned kernels and feature maps."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from labelrank import PreferenceNetClassifier, plot

digits = load_digits()
X_train, X_test, y_train, y_test = train_test_split(digits.images, digits.target, random_state=0)
model = PreferenceNetClassifier(max_epochs=10, random_state=0).fit(X_train, y_train)
print(f"Accuracy: {model.score(X_test, y_test):.1%}")

# The model uses only the order of the pixel values, which a gamma adjustment preserves.
print(f"Accuracy after a gamma adjustment: {model.score(X_test**3, y_test):.1%}")

plot.kernels(model).savefig("kernels.png")
plot.feature_maps(model, X_test[0]).savefig("feature_maps.png")
