import numpy as np

from nadirlab.data.drawing import class_colour, draw_boxes


def test_a_box_is_outlined_in_its_class_s_colour_on_a_copy():
    image = np.zeros((200, 200, 3), np.uint8)
    boxes = np.array([[50, 60, 90, 100], [150, 150, 150.2, 150.2]])
    drawn = draw_boxes(image, boxes, np.array([1, 0]), ["a", "$\\frac\n飞机"], np.array([0.9, 0.1]))
    assert tuple(drawn[80, 50]) == tuple(drawn[99, 70]) == class_colour(1)
    assert not drawn[62:98, 52:88].any()
    assert not image.any()
    assert not draw_boxes(image, boxes[:0], np.array([], int), []).any()
