import cogeval as ce


def test_the_networks_keep_their_accuracy_on_real_data(data_dir):
    """In five folds, for time; `python -m benchmarks.networks` measures leave-one-out over three seeds."""
    least = {"mlp": 0.475, "autoencoder": 0.465, "rnn": 0.41, "bound": 0.503}
    table = ce.benchmark(data_dir / "Ragni2016.csv", list(least), folds=5, seed=1, workers=1).tidy()
    table = table.set_index("model")
    assert [name for name in least if table["accuracy"][name] < least[name]] == []
    assert table["log_loss"]["bound"] < 1.387
