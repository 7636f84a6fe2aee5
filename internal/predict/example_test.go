package predict_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"ortrun/internal/media/imageio"
	"ortrun/internal/predict"
	"ortrun/internal/session/ortlib"
)

// Load starts ONNX Runtime and a session. Predict then preprocesses the photo,
// runs the model and decodes its outputs.
func Example() {
	ctx := context.Background()
	library := ortlib.Options{Path: os.Getenv("ORTRUN_ORT_LIB")}
	predictor, err := predict.Load(ctx, predict.Options{Model: "demo", Library: library})
	if err != nil {
		log.Fatal(err)
	}
	defer predictor.Close()

	var decoder imageio.Decoder
	photo, err := decoder.ReadFile(ctx, "../../testdata/photos/shapes.jpg")
	if err != nil {
		log.Print(err)
		return
	}
	record, err := predictor.Predict(ctx, predict.Request{Image: photo})
	if err != nil {
		log.Print(err)
		return
	}
	for _, found := range record.Detections {
		fmt.Println(found.Name)
	}
	// Output:
	// circle
	// square
	// circle
	// square
	// triangle
	// triangle
}
