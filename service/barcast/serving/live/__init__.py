"""How the models fare on the bars that arrive: scores, drift, and versions in shadow."""
