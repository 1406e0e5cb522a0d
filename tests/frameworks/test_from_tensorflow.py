"""TensorFlow pins its dependencies tightly, so this suite may have an environment to itself."""

import numpy as np
import pytest

import flopcast

tf = pytest.importorskip("tensorflow")


def test_a_function_runs_as_tensorflow_runs_it():
    rng = np.random.default_rng(0)
    x, table = rng.normal(size=(8, 40)).astype("f"), rng.normal(size=(40, 30)).astype("f")

    def function(x):
        return tf.nn.softmax(tf.matmul(x, table)) + tf.cast(
            tf.cast(x[:, :30], tf.half) * 0 + table[0].astype(np.half), x.dtype
        )

    for form in (function, tf.function(function)):
        result = flopcast.run(flopcast.from_tensorflow(form, x), x, chip="epyc-9654")
        np.testing.assert_allclose(result.outputs[0], function(x), atol=1e-5)


def test_a_keras_model_and_its_training_step():
    layers = [tf.keras.Input((32,)), tf.keras.layers.Dense(64, "relu"), tf.keras.layers.Dense(10)]
    model, x = tf.keras.Sequential(layers), tf.TensorSpec((16, 32))

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(x) ** 2)
        for weight, gradient in zip(model.weights, tape.gradient(loss, model.weights)):
            weight.assign_sub(0.1 * gradient)
        return loss

    first, second = 2 * 16 * 32 * 64, 2 * 16 * 64 * 10
    programs = [flopcast.from_tensorflow(function, x) for function in (model, step)]
    work = [flopcast.profile(program, "tpu-v5e").matmul_flops for program in programs]
    assert work == [first + second, 2 * first + 3 * second]

    data = np.random.default_rng(0).normal(size=(16, 32)).astype("f")
    result = flopcast.run(programs[0], data, chip="epyc-9654")
    np.testing.assert_allclose(result.outputs[0], model(data), atol=1e-5)


def test_an_unknown_dimension_is_refused():
    with pytest.raises(flopcast.UserError, match="every dimension"):
        flopcast.from_tensorflow(tf.tanh, tf.TensorSpec((None, 3)))
