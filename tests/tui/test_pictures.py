import numpy as np

from tui.pictures import resized


def test_one_marked_pixel_keeps_its_colour_when_the_picture_is_scaled_down():
    picture, fine = np.full((100, 200, 3), 40, np.uint8), np.zeros((100, 200), bool)
    picture[7, 150], fine[7, 150] = (255, 0, 255), True
    assert resized(picture, (2, 1)).tolist() == [[[40, 40, 40], [40, 40, 40]]]
    assert resized(picture, (2, 1), fine).tolist() == [[[40, 40, 40], [255, 0, 255]]]
