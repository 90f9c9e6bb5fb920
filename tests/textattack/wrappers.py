import numpy as np
from textattack.models.wrappers import ModelWrapper


class FunctionWrapper(ModelWrapper):
    def __init__(self, function):
        self.model = function

    def __call__(self, texts):
        return np.asarray(self.model(texts))


def attack_own_answer(attack, text):
    inputs = text if isinstance(text, str) else tuple(text.values())
    return attack.attack(text, int(attack.goal_function.model([inputs])[0].argmax()))
