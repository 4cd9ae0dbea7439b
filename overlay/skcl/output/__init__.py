"""Tables, plots and the folder that they go to. Users' text stays text in each."""
