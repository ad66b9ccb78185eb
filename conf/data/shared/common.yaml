# What every dataset has. See docs/datasets.md.
root: data # the dataset's folder, or its parent
splits: null # a folder with your own train.txt, val.txt and test.txt
val_share: 0.1 # held out of training to choose the checkpoint, where no list serves
test_share: 0.2 # held out to report on, where no list serves
split_seed: 0 # of those two choices; the training seed plays no part
train_on_all: false # train on train and val together, and keep the last epoch's weights
limit: null # keep at most this many training scenes, and a quarter as many for val and test
classes: null # [a,b,...] in place of the dataset's own class names
window: null # cut scenes into squares of this side; null takes each scene whole
overlap: 200 # pixels shared by neighbouring windows
