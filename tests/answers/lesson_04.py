import numpy as np
import torch
from torch.utils.data import TensorDataset, default_collate

import course_lib
from tests.answers import right, wrong

# label-dataset


def dataset_with(item):
    class Labelled:
        def __init__(self, images, labels):
            self.images, self.labels = images, labels

        def __len__(self):
            return len(self.labels)

        def __getitem__(self, index):
            return item(self.images, self.labels, index)

    return Labelled


def converting(convert):
    return dataset_with(lambda images, labels, i: (images[i], convert(labels[i])))


def stores_the_tensor(images, labels, index):
    labels[index] = torch.as_tensor(labels[index]).float()
    return images[index], labels[index]


right("label-dataset")(converting(torch.FloatTensor))
right("label-dataset")(converting(lambda label: torch.from_numpy(np.float32(label))))
right("label-dataset")(lambda x, y: TensorDataset(torch.stack(x), torch.tensor(y).float()))

wrong("label-dataset", "still-a-sequence", "one tensor")(converting(list))
wrong("label-dataset", "still-a-sequence", "list and tuple")(converting(tuple))
wrong("label-dataset", "still-a-sequence", "whatever is in it")(
    converting(lambda label: [torch.tensor(float(number)) for number in label])
)
wrong("label-dataset", "dtype-guessed", "only ints")(converting(torch.tensor))
wrong("label-dataset", "float64", "64 bits")(converting(lambda y: torch.tensor(np.array(y))))
wrong("label-dataset", "dtype", "should be float32")(converting(torch.LongTensor))
wrong("label-dataset", "class-index", "one number")(converting(lambda y: torch.tensor(y).argmax()))
wrong("label-dataset", "extra-axis", "size 1")(converting(lambda y: torch.Tensor([y])))
wrong("label-dataset", "lost-axis", "size 1")(converting(lambda y: torch.Tensor(y).squeeze()))
wrong("label-dataset", "every-label", "whole data set")(
    dataset_with(lambda images, labels, i: (images[i], torch.Tensor(labels)))
)
wrong("label-dataset", "input-changed", "`labels`")(dataset_with(stores_the_tensor))
wrong("label-dataset", "values", "-100")(
    converting(lambda y: torch.Tensor([0 if number == -100 else number for number in y]))
)


# label-collate


@right("label-collate")
def converts_then_delegates(batch):
    return default_collate([(image, torch.Tensor(label)) for image, label in batch])


@right("label-collate")
def delegates_then_turns_back(samples):
    images, columns = default_collate(samples)
    return images, torch.stack(columns).float().T


@right("label-collate")
def uses_the_library(samples):
    images, labels = course_lib.PadCollator({})(samples)
    return images, labels.float()


@right("label-collate")
def fills_cell_by_cell(samples):
    labels = torch.empty(len(samples), len(samples[0][1]))
    for row, (_, label) in enumerate(samples):
        for column, number in enumerate(label):
            labels[row, column] = number
    return [torch.cat([image[None] for image, _ in samples]), labels]


def collate_with(labels=torch.Tensor, images=torch.stack):
    return lambda samples: (images([x for x, _ in samples]), labels([y for _, y in samples]))


def stacked(labels):
    return torch.stack(default_collate(labels)).float()


def turned_if_it_looks_wrong(table, size):
    return table if len(table) == size else table.T


wrong("label-collate", "still-transposed", "pitfall itself")(default_collate)
wrong("label-collate", "labels-transposed", "[C, B]")(collate_with(stacked))
wrong("label-collate", "reshaped", "column order")(
    collate_with(lambda y: stacked(y).view(len(y), -1))
)
wrong("label-collate", "transposed", "changed places")(
    collate_with(lambda y: turned_if_it_looks_wrong(stacked(y), len(y)))
)
wrong("label-collate", "dtype-guessed", "only ints")(collate_with(torch.tensor))
wrong("label-collate", "float64", "64 bits")(collate_with(lambda y: torch.tensor(np.array(y))))
wrong("label-collate", "fractions-lost", "cut off")(collate_with(lambda y: torch.Tensor(y).trunc()))
wrong("label-collate", "lost-axis", "size 1")(collate_with(lambda y: torch.Tensor(y).squeeze()))
wrong("label-collate", "type", "one tensor")(collate_with(list))
wrong("label-collate", "tensor-of-tensors", "torch.stack")(collate_with(images=torch.tensor))
wrong("label-collate", "stack-of-lists", "still a list")(collate_with(torch.stack))
wrong("label-collate", "images-joined", "new axis")(collate_with(images=torch.cat))
wrong("label-collate", "images-converted", "Only the labels")(
    collate_with(images=lambda x: torch.stack(x).float())
)


@wrong("label-collate", "input-changed", "`samples`")
def makes_floats_in_place(samples):
    for _, label in samples:
        label[:] = map(float, label)
    return collate_with(torch.tensor)(samples)


wrong("label-collate", "tensor-of-tensors", "list of tensors")(
    collate_with(lambda y: torch.tensor([torch.Tensor(label) for label in y]))
)


# recover-labels

right("recover-labels")(lambda c: torch.stack(c).t().to(torch.float32))
right("recover-labels")(lambda c: torch.column_stack([column.float() for column in c]))
right("recover-labels")(lambda c: torch.Tensor([[x.item() for x in row] for row in zip(*c)]))

wrong("recover-labels", "still-transposed", "[C, B]")(lambda c: torch.stack(c).float())
wrong("recover-labels", "still-transposed", "become a column")(torch.stack)
wrong("recover-labels", "reshaped", "cannot swap")(lambda c: torch.cat(c).view(-1, len(c)).float())
wrong("recover-labels", "square-left-alone", "looks right")(
    lambda c: turned_if_it_looks_wrong(torch.stack(c).float(), len(c[0]))
)
wrong("recover-labels", "joined", "end to end")(lambda c: torch.cat(c).float())
wrong("recover-labels", "dtype-kept", "Convert")(lambda c: torch.stack(c, dim=1))
wrong("recover-labels", "lost-axis", "size 1")(lambda c: torch.stack(c, 1).float().squeeze())


# recover-nested


def stack_all(batch, dim):
    if torch.is_tensor(batch):
        return batch
    return torch.stack([stack_all(part, dim) for part in batch], dim)


def reshapes_to_batch_first(batch):
    values = stack_all(batch, 0).float()
    return values.reshape(values.shape[-1], *values.shape[:-1])


right("recover-nested")(lambda b: stack_all(b, 0).movedim(-1, 0).float())
right("recover-nested")(lambda b: torch.from_numpy(np.moveaxis(np.array(b, np.float32), -1, 0)))

wrong("recover-nested", "batch-last", "come first")(lambda b: stack_all(b, 0).float())
wrong("recover-nested", "axes-reversed", "changed places")(lambda b: stack_all(b, -1).float())
wrong("recover-nested", "axes-reversed", "batch axis alone")(
    lambda b: stack_all(b, 0).transpose(0, -1).float()
)
wrong("recover-nested", "reshaped", "cannot swap")(reshapes_to_batch_first)
wrong("recover-nested", "dtype-kept", "Convert")(lambda b: stack_all(b, 1))
wrong("recover-nested", "depth-assumed", "depth")(lambda b: torch.stack(b, 1).float())
wrong("recover-nested", "depth-assumed", "depth")(
    lambda b: torch.stack([torch.stack(part, 1) for part in b], 1).float()
)
wrong("recover-nested", "raised", "generator")(lambda b: torch.stack(stack_all(p, 1) for p in b))
